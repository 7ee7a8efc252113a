#include <stdio.h>
#include <stdlib.h>

struct node { int key; struct node *child[2]; };

struct node *insert(struct node *root, int key)
{
    if (!root) (root = calloc(1, sizeof *root))->key = key;
    else root->child[key > root->key] = insert(root->child[key > root->key], key);
    return root;
}

void drain(struct node *root, int depth)
{
    if (!root) return;
    drain(root->child[0], depth + 1);
    printf("%*s%d\n", depth, "", root->key);
    drain(root->child[1], depth + 1);
    free(root);
}

int main(void)
{
    struct node *root = NULL;
    for (int i = 1; i < 20; i++) root = insert(root, i * 7 % 23);
    drain(root, 0);
    return 0;
}
