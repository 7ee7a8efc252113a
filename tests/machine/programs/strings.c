#include <stdio.h>
#include <string.h>

const char *volatile words[] = {"frame", "stack frame", "", "fram"};

static int sign(int number) { return (number > 0) - (number < 0); }

int main(void)
{
    char line[48];
    for (int i = 0; i < 4; i++) {
        const char *word = words[i], *other = words[(i + 1) % 4], *found = strstr(other, word);
        strncat(strcat(strcpy(line, word), "+"), other, 3);
        printf("%s %zu %d %d %s %s %zu\n", line, strlen(line), sign(strcmp(word, other)), sign(strncmp(word, other, 4)),
               found ? found : "-", strrchr(line, '+'), strcspn(line, "ma"));
    }
    strcpy(line, ",a,,bc;d");
    for (char *part = strtok(line, ",;"); part; part = strtok(NULL, ",;")) puts(part);
    return 0;
}
