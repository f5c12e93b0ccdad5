// hvd.h from C++11, where the fields of HVD_OPTIONS may come in any order. Two ranks or more.
#include <hvd.h>
#include <hvd_codec.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

static int failures;

static void check(bool holds, const char *what)
{
    if (!holds) {
        std::fprintf(stderr, "wrong: %s (%s)\n", what, hvd_last_error());
        failures++;
    }
}

static bool has_defaults(const hvd_options *o)
{
    return o->size == sizeof *o && !o->codec && !o->name && !o->shape && o->prescale == 1;
}

static int temporaries;

struct temporary {
    const char *text = "fc1";
    temporary()
    {
        temporaries++;
    }
    ~temporary()
    {
        temporaries--;
    }
};

static bool its_name_is_alive(const hvd_options *o)
{
    return o->name && temporaries == 1;
}

int main()
{
    check(its_name_is_alive(HVD_OPTIONS(.name = temporary().text)), "a temporary in the options");
    check(has_defaults(HVD_OPTIONS()), "empty options");
    check(hvd_init() == HVD_OK, "init");

    const std::string name = "fc1";
    const size_t shape[] = {4, HVD_BLOCK};
    std::vector<float> values(shape[0] * shape[1], 1);
    hvd_status status = hvd_allreduce(
        values.data(), values.data(), values.size(), HVD_FLOAT32, HVD_AVERAGE,
        HVD_OPTIONS(.algorithm = HVD_ALGORITHM_TREE, .postscale = 3, .dimensions = 2,
                    .name = name.c_str(), .shape = shape, .prescale = 2, .codec = "bf16"));
    check(status == HVD_OK && values.front() == 6 && values.back() == 6, "the result");

    hvd_statistics stats = HVD_STATISTICS_INIT;
    check(hvd_stats(&stats) == HVD_OK && std::strcmp(stats.codec, "bf16") == 0 &&
              std::strcmp(stats.algorithm, "tree") == 0,
          "the plan");

    float value = 3;
    status = hvd_allreduce(&value, &value, 1, HVD_FLOAT32, HVD_SUM, HVD_OPTIONS(.prescale = 0));
    check(status == HVD_OK && value == 0, "a prescale of 0");
    check(hvd_shutdown() == HVD_OK, "shutdown");
    return failures != 0;
}
