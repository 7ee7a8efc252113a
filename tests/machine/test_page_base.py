"""The base that every HTML page shares."""

import json
import re

from callframe.report.html.page import render_page

MARKUP = "</script><!--<img src=x onerror=alert(1)>\u2028&"


def test_title_and_data_stay_text():
    page = render_page("base.html", title=MARKUP, data={"name": MARKUP})
    assert "<img" not in page
    embedded = re.search(r'<script type="application/json" id="data">(.*?)</script>', page)
    assert json.loads(embedded[1]) == {"name": MARKUP}
