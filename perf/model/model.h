/* A network's parameters, in the order in which its forward pass needs them. */
#ifndef PERF_MODEL_H
#define PERF_MODEL_H

#include <stddef.h>

#define MODEL_NAMES "vgg19|resnet50|bert-base"
typedef enum architecture { VGG19, RESNET50, BERT_BASE } architecture;

enum { MAX_TENSORS = 256, MAX_DIMENSIONS = 4 };

typedef struct tensor {
    char name[64];
    size_t shape[MAX_DIMENSIONS], dimensions;
    size_t first, count; /* its place among all the parameters */
    /* One sample's forward multiply-adds between this tensor's use and the next one's. So a layer's
     * work is on its last tensor. */
    double work;
} tensor;

typedef struct model {
    const char *name;
    int scale; /* divides each tensor's first dimension, rounding up, and leaves its work alone */
    tensor tensors[MAX_TENSORS];
    int count;
    size_t parameters;
    double work;
} model;

void model_build(model *self, architecture kind, int scale);

#endif
