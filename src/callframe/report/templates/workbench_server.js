"use strict";
// Requests to the server. Its token is in the page's address, so relative addresses carry it.

const SERVER_GONE =
  "The server does not answer. What you typed is kept: start callframe serve again, and open its new address.";
const requests = new Map();

const failure = (message) => ({ problems: [{ severity: "error", message, place: "", steps: [] }] });

/** Drops the request for `job` that is under way, if there is one. */
function abandon(job) {
  requests.get(job)?.abort();
}

/** The answer, which has `problems` if the job failed. Null if the request was dropped meanwhile. */
async function ask(job, draft) {
  abandon(job);
  const request = new AbortController();
  requests.set(job, request);
  let answer;
  try {
    const response = await fetch(job, { method: "POST", body: JSON.stringify(draft), signal: request.signal });
    answer = response.ok ? await response.json() : failure(await response.text());
  } catch {
    answer = failure(SERVER_GONE);
  }
  return request.signal.aborted ? null : answer;
}
