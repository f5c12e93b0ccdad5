/* The allreduces of a message, or of a model's gradients. Tensors are joined in turn, and a call
 * closes once it holds a bucket's worth. */
#include "src/cli/plan.h"
#include "src/config/words.h"
#include "src/tuner/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SIZE = 64 << 20, DEFAULT_BUCKET = 25 << 20 };
#define MAX_VALUES 0x1p48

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

static hvd_status add_tensor(plan_calls *all, size_t values)
{
    if ((double)all->values + (double)values > MAX_VALUES)
        return REFUSE("the model has over 2^48 values");
    if (all->calls == 0 || all->counts[all->calls - 1] * sizeof(float) >= all->bucket) {
        size_t *grown = realloc(all->counts, (all->calls + 1) * sizeof *grown);
        if (!grown)
            return FAIL(HVD_ERR_MEMORY, "out of memory");
        all->counts = grown;
        all->counts[all->calls++] = 0;
    }
    all->counts[all->calls - 1] += values;
    all->values += values;
    return HVD_OK;
}

/* A count, or a shape such as 768x3072. No comma: 1,024 could be either. */
static bool read_shape(const char *text, size_t *values)
{
    double product = 1;
    for (;; text++) {
        char *end = NULL;
        text += strspn(text, BLANKS);
        if (*text < '0' || *text > '9')
            return false;
        product *= (double)strtoull(text, &end, 10);
        text = end + strspn(end, BLANKS);
        if (!*text || !strchr("xX*", *text))
            break;
    }
    *values = product <= MAX_VALUES ? (size_t)product : 0;
    return !*text && *values > 0;
}

static hvd_status add_line(void *all, char *line)
{
    size_t values = 0;
    if (read_shape(line, &values))
        return add_tensor(all, values);
    return FAIL(HVD_ERR_FILE,
                "\"%.60s\" is neither a count of values, such as 4096, nor a shape, such as "
                "768x3072; a name goes after #",
                line);
}

static hvd_status add_file(plan_calls *all, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return REFUSE("the model \"%.300s\" is not vgg19, resnet50 or bert-base, nor a file: %s",
                      path, strerror(errno));
    hvd_status status = lines_read(file, path, add_line, all);
    if (status == HVD_OK && all->calls == 0)
        status = FAIL(HVD_ERR_FILE, "%.300s lists no tensors", path);
    fclose(file);
    return status;
}

hvd_status plan_calls_for(const plan_request *asked, plan_calls *out)
{
    *out = (plan_calls){.bucket = asked->bucket ? asked->bucket : DEFAULT_BUCKET};
    if (!asked->model)
        return add_tensor(out, (asked->size ? asked->size : DEFAULT_SIZE) / sizeof(float));
    for (size_t m = 0; m < sizeof models / sizeof *models; m++) {
        if (!word_is(asked->model, models[m].names))
            continue;
        for (const layers *run = models[m].runs; run->times; run++)
            for (size_t i = 0; i < run->times; i++)
                TRY(add_tensor(out, run->values));
        return HVD_OK;
    }
    return add_file(out, asked->model);
}
