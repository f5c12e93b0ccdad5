/* An element that is zero on every rank comes out as zero. It needs two ranks or more. */
#include "tests/mpi/series.h"

#include <string.h>

enum { COLUMNS = 200 };

/* Each block has its own number of zeros, from none to all, at places that all ranks share. Rank 0
 * has some more. A regular pattern would not do: it survives a rotation by its symmetry. */
static long double scattered(const trial *t, int rank, size_t index)
{
    size_t block = index / HVD_BLOCK;
    size_t turn = (index * (mix(7, block) | 1) + mix(8, block)) % HVD_BLOCK;
    turn = (turn ^ turn >> 3) * 29 % HVD_BLOCK;
    bool zero = turn < block % (HVD_BLOCK + 1) || (rank == 0 && mix(9, index) % 50 == 0);
    return zero ? 0 : typical(t, rank, index);
}

static bool is_low_rank(const char *codec)
{
    return strstr(codec, "powersgd");
}

/* Twice, so that the second call has residuals. */
static void check_zeros(trial t)
{
    t.options.name = "zeros";
    t.keeps_zeros = true;
    t.limit_times = t.options.codec[0] == 'q' ? 4 : 1;
    for (t.seed = 0; t.seed < 2; t.seed++) {
        CHECK(!trial_run(t).stats.bypassed);
        t.limit_times = 1e30; /* a limit does not cover what feedback adds */
    }
    CHECK_OK(hvd_state_drop(NULL));
}

CASE(zeros, stay_zeros_under_every_codec_and_schedule)
{
    start("HVD_SELECTIVE=0");
    for (size_t c = 0; c < SAMPLE_CODECS; c++) {
        for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
            if (is_low_rank(sample_codecs[c]) || (memory_is_device && (c + algorithm) % 4))
                continue;
            hvd_type type = (c / 4 + algorithm) % FLOAT_TYPES;
            check_zeros((trial){.count = (HVD_BLOCK + 1) * HVD_BLOCK,
                                .type = codec_takes(sample_codecs[c], type) ? type : HVD_FLOAT64,
                                .op = c % 2 ? HVD_AVERAGE : HVD_SUM,
                                .options = {.codec = sample_codecs[c], .algorithm = algorithm},
                                .data = scattered});
        }
    }
}

static long double in_rows_and_columns(const trial *t, int rank, size_t index)
{
    bool zero = mix(1, index / COLUMNS) % 3 == 0 || mix(2, index % COLUMNS) % 3 == 0;
    return zero ? 0 : typical(t, rank, index);
}

CASE(zeros, in_whole_rows_and_columns_stay_zeros_under_powersgd)
{
    static const size_t shape[] = {60, COLUMNS};
    start("HVD_SELECTIVE=0");
    for (int type = 0; type < FLOAT_TYPES; type++)
        check_zeros((trial){.count = shape[0] * shape[1],
                            .type = type,
                            .options = {.codec = "powersgd:3", .shape = shape, .dimensions = 2},
                            .data = in_rows_and_columns});
}

CASE(zeros, make_feedback_lose_nothing)
{
    static const char *const codecs[] = {"q1", "q2", "onebit", "minmax:1,feedback=1"};
    start("HVD_SELECTIVE=0");
    for (size_t c = 0; c < LENGTH(codecs); c++) {
        trial each = {.count = (size_t)HVD_BLOCK * HVD_BLOCK,
                      .options = {.codec = codecs[c], .name = codecs[c]},
                      .data = scattered};
        CHECK_TEXT(series_run((series){each, .steps = 3}).stats.codec,
                   library_describe(codecs[c], 0).name);
    }
}
