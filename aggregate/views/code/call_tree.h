/* Stacks merged by their common callers, or callees, with each recursion kept once. */
#pragma once

#include "aggregate/views/code/location.h"

/* Past this many nodes, new branches end in a node that says so. */
#define CALL_TREE_NODES 200000

struct node {
    struct location location;
    struct node *parent;
    VECTOR(struct node *) children;
    struct share total, self; /* `self` is of the stacks that end here */
    bool recursive;           /* the calls that begin here were repeated in some stack */
};

/* A zeroed tree is empty. */
struct call_tree {
    struct node root;
    struct table nodes;           /* by parent and location */
    VECTOR(struct path_end) ends; /* by stack id */
};

void call_tree_add(struct call_tree *tree, const struct observation *seen,
                   const struct analysis_options *options);
/* Puts each node's children in order of their time, the most first. */
void call_tree_sort(struct call_tree *tree, enum basis basis);
void call_tree_deinit(struct call_tree *tree);
