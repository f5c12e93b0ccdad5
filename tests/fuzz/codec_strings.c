/* A string that is taken must mean what its canonical name does, and its codec must run. */
#include "tests/fuzz/fuzz.h"
#include "tests/pair/pair.h"
#include "tests/unit/fill.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static float values[2 * BLOCK];
    pair_call call = {.count = 2 * BLOCK, .inputs = {values, values}};
    char *text = text_of(data, size), why[256] = "";
    if (codec_parse(text, &call.choice, why, sizeof why)) {
        codec_choice again;
        INSIST(codec_parse(call.choice.name, &again, why, sizeof why));
        INSIST(strcmp(again.name, call.choice.name) == 0 && again.codec == call.choice.codec);
        INSIST(again.momentum == call.choice.momentum);
        INSIST(again.parameters.feedback == call.choice.parameters.feedback);
        for (int i = 0; i < HVD_MOST_PARAMETERS; i++)
            INSIST(again.parameters.value[i] == call.choice.parameters.value[i]);
        fill(values, call.count, HVD_FLOAT32, true, &(uint64_t){size});
        if (call.choice.codec)
            pair_run(&call);
    } else {
        INSIST(*why);
    }
    free(text);
    return 0;
}
