/* The allreduces of a message, or of a model's gradients. Tensors are joined in turn, and a call
 * closes once it holds a bucket's worth. */
#include "src/cli/layer_list.h"
#include "src/cli/plan.h"
#include "src/config/words.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SIZE = 64 << 20, DEFAULT_BUCKET = 25 << 20 };

/* A prediction for every codec and schedule takes tens of microseconds a size. Beyond this many
 * sizes, those that differ by under one part in NEARLY are planned as their mean. */
enum { MOST_SIZES = 4096, NEARLY = 128 };

/* A run of like layers, each with its biases and norms. */
typedef struct layers {
    size_t times, values;
} layers;

/* Last layer first, as the backward pass yields them. A ResNet's layer is a whole block. */
static const struct {
    const char *names;
    layers runs[13];
} models[] = {
    {"vgg19|vgg-19",
     {{1, 4097000},
      {1, 16781312},
      {1, 102764544},
      {7, 2359808},
      {1, 1180160},
      {3, 590080},
      {1, 295168},
      {1, 147584},
      {1, 73856},
      {1, 36928},
      {1, 1792}}},
    {"resnet50|resnet-50",
     {{1, 2049000},
      {2, 4462592},
      {1, 6039552},
      {5, 1117184},
      {1, 1512448},
      {3, 280064},
      {1, 379392},
      {2, 70400},
      {1, 75008},
      {1, 9536}}},
    {"bert-base|bert", {{1, 590592}, {12, 7087872}, {1, 23837184}}},
};

static hvd_status add_tensor(void *calls, size_t values)
{
    plan_calls *all = calls;
    if ((double)all->values + (double)values > MAX_VALUES)
        return REFUSE("the model has over 2^48 values");
    size_t made = all->calls;
    if (made == 0 || all->groups[made - 1].values * sizeof(float) >= all->bucket) {
        if ((made & (made - 1)) == 0) { /* the room doubles at each power of two */
            call_group *grown = realloc(all->groups, (made ? 2 * made : 1) * sizeof *grown);
            if (!grown)
                return FAIL(HVD_ERR_MEMORY, "out of memory");
            all->groups = grown;
        }
        all->groups[all->calls++] = (call_group){.calls = 1};
    }
    all->groups[all->calls - 1].values += values;
    all->values += values;
    return HVD_OK;
}

static hvd_status add_file(plan_calls *all, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return REFUSE("the model \"%.300s\" is not vgg19, resnet50 or bert-base, nor a file: %s",
                      path, strerror(errno));
    hvd_status status = layer_list_read(file, path, add_tensor, all);
    fclose(file);
    return status;
}

static hvd_status add_all(const plan_request *asked, plan_calls *all)
{
    if (!asked->model)
        return add_tensor(all, (asked->size ? asked->size : DEFAULT_SIZE) / sizeof(float));
    for (size_t m = 0; m < sizeof models / sizeof *models; m++) {
        if (!word_is(asked->model, models[m].names))
            continue;
        for (const layers *run = models[m].runs; run->times; run++)
            for (size_t i = 0; i < run->times; i++)
                TRY(add_tensor(all, run->values));
        return HVD_OK;
    }
    return add_file(all, asked->model);
}

static int smaller_first(const void *left, const void *right)
{
    const call_group *a = left, *b = right;
    return (a->values > b->values) - (a->values < b->values);
}

/* Until now each call has had a group of its own. */
static void join_groups(plan_calls *all)
{
    call_group *groups = all->groups;
    qsort(groups, all->calls, sizeof *groups, smaller_first);
    size_t sizes = 1, reach = 0;
    for (size_t i = 1; i < all->calls; i++)
        sizes += groups[i].values != groups[i - 1].values;
    for (size_t i = 0; i < all->calls; i++) {
        size_t values = groups[i].values;
        if (values > reach) {
            reach = values + (sizes > MOST_SIZES ? values / NEARLY : 0);
            groups[all->group_count++] = (call_group){0};
        }
        groups[all->group_count - 1].calls++;
        groups[all->group_count - 1].values += values;
    }
}

hvd_status plan_calls_for(const plan_request *asked, plan_calls *out)
{
    *out = (plan_calls){.bucket = asked->bucket ? asked->bucket : DEFAULT_BUCKET};
    TRY(add_all(asked, out));
    join_groups(out);
    return HVD_OK;
}
