/* The three architectures. Images are 224 x 224 in 1,000 classes; sequences have 128 tokens. */
#include "model.h"

#include <stdarg.h>
#include <stdio.h>

enum { IMAGE_SIDE = 224, COLOURS = 3, CLASSES = 1000 };

/* ---- Layers ---- */

typedef struct label {
    char text[48];
} label;

__attribute__((format(printf, 1, 2))) static label named(const char *format, ...)
{
    label made;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

#define SHAPE(...) ((const size_t[MAX_DIMENSIONS]){__VA_ARGS__})

static void add_tensor(model *self, label layer, const char *role, const size_t *shape)
{
    tensor *added = &self->tensors[self->count++];
    size_t scale = (size_t)self->scale;
    *added = (tensor){.first = self->parameters, .count = 1};
    snprintf(added->name, sizeof added->name, "%s.%s", layer.text, role);
    for (size_t i = 0; i < MAX_DIMENSIONS && shape[i]; i++) {
        added->shape[added->dimensions++] = i == 0 ? (shape[i] + scale - 1) / scale : shape[i];
        added->count *= added->shape[i];
    }
    self->parameters += added->count;
}

static void add_work(model *self, size_t multiply_adds)
{
    self->tensors[self->count - 1].work += (double)multiply_adds;
    self->work += (double)multiply_adds;
}

static void add_norm(model *self, label layer, size_t width)
{
    add_tensor(self, layer, "norm.weight", SHAPE(width));
    add_tensor(self, layer, "norm.bias", SHAPE(width));
}

static void add_bias(model *self, label layer, size_t width)
{
    add_tensor(self, layer, "bias", SHAPE(width));
}

static void add_linear(model *self, label layer, size_t in, size_t out, size_t positions)
{
    add_tensor(self, layer, "weight", SHAPE(out, in));
    add_bias(self, layer, out);
    add_work(self, in * out * positions);
}

/* `side` is the output's, and `finish` adds a bias or a norm. */
static void add_convolution(model *self, label layer, size_t in, size_t out, size_t kernel,
                            size_t side, void (*finish)(model *, label, size_t))
{
    add_tensor(self, layer, "weight", SHAPE(out, in, kernel, kernel));
    finish(self, layer, out);
    add_work(self, in * out * kernel * kernel * side * side);
}

/* ---- Networks ---- */

static void build_vgg19(model *self)
{
    enum { STAGES = 5, HIDDEN = 4096 };
    static const int depths[STAGES] = {2, 2, 4, 4, 4};
    static const size_t widths[STAGES] = {64, 128, 256, 512, 512};
    size_t in = COLOURS, side = IMAGE_SIDE;
    for (int stage = 0; stage < STAGES; stage++, side /= 2) {
        for (int i = 0; i < depths[stage]; i++) {
            add_convolution(self, named("conv%d_%d", stage + 1, i + 1), in, widths[stage], 3, side,
                            add_bias);
            in = widths[stage];
        }
    }
    add_linear(self, named("fc6"), in * side * side, HIDDEN, 1);
    add_linear(self, named("fc7"), HIDDEN, HIDDEN, 1);
    add_linear(self, named("fc8"), HIDDEN, CLASSES, 1);
}

/* Version 1.5, in which a stage's stride is in its first 3 x 3 convolution. */
static void build_resnet50(model *self)
{
    enum { STAGES = 4, STEM = 64 };
    static const int depths[STAGES] = {3, 4, 6, 3};
    add_convolution(self, named("stem"), COLOURS, STEM, 7, IMAGE_SIDE / 2, add_norm);
    size_t in = STEM, side = IMAGE_SIDE / 4;
    for (int stage = 1; stage <= STAGES; stage++) {
        size_t narrow = (size_t)STEM << (stage - 1), wide = 4 * narrow;
        for (int i = 0; i < depths[stage - 1]; i++) {
            label block = named("stage%d.%d", stage, i);
            add_convolution(self, named("%s.conv1", block.text), in, narrow, 1, side, add_norm);
            if (i == 0 && stage > 1)
                side /= 2;
            add_convolution(self, named("%s.conv2", block.text), narrow, narrow, 3, side, add_norm);
            add_convolution(self, named("%s.conv3", block.text), narrow, wide, 1, side, add_norm);
            if (i == 0)
                add_convolution(self, named("%s.skip", block.text), in, wide, 1, side, add_norm);
            in = wide;
        }
    }
    add_linear(self, named("fc"), in, CLASSES, 1);
}

/* The encoder and its pooler, with no task's head. */
static void build_bert_base(model *self)
{
    enum { LAYERS = 12, WORDS = 30522, POSITIONS = 512, SEGMENTS = 2 };
    const size_t width = 768, tokens = 128;
    add_tensor(self, named("embedding"), "words", SHAPE(WORDS, width));
    add_tensor(self, named("embedding"), "positions", SHAPE(POSITIONS, width));
    add_tensor(self, named("embedding"), "segments", SHAPE(SEGMENTS, width));
    add_norm(self, named("embedding"), width);
    for (int i = 0; i < LAYERS; i++) {
        add_linear(self, named("layer%d.query", i), width, width, tokens);
        add_linear(self, named("layer%d.key", i), width, width, tokens);
        add_linear(self, named("layer%d.value", i), width, width, tokens);
        add_work(self, 2 * tokens * tokens * width); /* the scores, and the sums that they weight */
        add_linear(self, named("layer%d.attended", i), width, width, tokens);
        add_norm(self, named("layer%d.attended", i), width);
        add_linear(self, named("layer%d.up", i), width, 4 * width, tokens);
        add_linear(self, named("layer%d.down", i), 4 * width, width, tokens);
        add_norm(self, named("layer%d.down", i), width);
    }
    add_linear(self, named("pooler"), width, width, 1);
}

void model_build(model *self, architecture kind, int scale)
{
    static const struct {
        const char *name;
        void (*build)(model *self);
    } known[] = {
        [VGG19] = {"VGG19", build_vgg19},
        [RESNET50] = {"ResNet50", build_resnet50},
        [BERT_BASE] = {"BERT-base", build_bert_base},
    };
    *self = (model){.name = known[kind].name, .scale = scale};
    known[kind].build(self);
}
