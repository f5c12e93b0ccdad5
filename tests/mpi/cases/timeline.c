/* The timeline, and what it shows of fusion. Two nodes or more. */
#include "tests/mpi/capture.h"
#include "tests/mpi/tensors.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SMALL_CALLS = 48 };

/* The messages that this rank waits for, in summing many small tensors. */
static int transfers(bool together, const char *codec)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/hvd-timeline-%d-%%r", getpid());
    CHECK_OK(hvd_start_timeline(path));
    tensor all[SMALL_CALLS];
    if (together)
        CHECK_OK(hvd_group_start());
    for (int i = 0; i < SMALL_CALLS; i++) {
        all[i] = tensor_make(i, 1024, HVD_FLOAT32);
        all[i].options.codec = codec;
        tensor_submit(&all[i]);
        if (!together)
            tensor_finish(&all[i]);
    }
    if (together)
        CHECK_OK(hvd_group_end());
    for (int i = 0; i < SMALL_CALLS; i++) {
        if (together)
            tensor_finish(&all[i]);
        tensor_free(&all[i]);
    }
    CHECK_OK(hvd_stop_timeline());

    snprintf(path, sizeof path, "/tmp/hvd-timeline-%d-%d", getpid(), world.rank);
    FILE *file = fopen(path, "re");
    CHECK(file && unlink(path) == 0);
    int count = 0;
    for (char line[4096]; file && fgets(line, sizeof line, file);)
        count += strstr(line, "\"name\":\"transfer\"") != NULL;
    if (file)
        fclose(file);
    return count;
}

CASE(fusion, small_calls_share_messages)
{
    start("HVD_SELECTIVE=0");
    for (int coded = 0; coded < 2; coded++) {
        const char *codec = coded ? "bf16" : "none"; /* which holds these sums exactly */
        long apart = world_sum(transfers(false, codec));
        long together = world_sum(transfers(true, codec));
        case_note("%s: %ld messages apart, %ld together", codec, apart, together);
        CHECK(apart >= SMALL_CALLS && together > 0 && together * 8 <= apart);
    }
}

CASE(timeline, that_cannot_be_written_is_reported_and_stops_nothing)
{
    capture errors;
    capture_begin(&errors, stderr);
    start("HVD_TIMELINE=/dev/null/trace");
    capture_end(&errors);
    if (world.rank == 0)
        CHECK_CONTAINS(errors.text, "cannot write the timeline to /dev/null/trace");
    CHECK_STATUS(hvd_start_timeline("/dev/null/trace-%r"), HVD_ERR_FILE);
    CHECK_STATUS(hvd_start_timeline(""), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_start_timeline(NULL), HVD_ERR_ARGUMENT);
    CHECK_OK(hvd_stop_timeline());

    CHECK_OK(hvd_start_timeline("/dev/full"));
    CHECK_STATUS(hvd_start_timeline("/dev/full"), world.rank ? HVD_OK : HVD_ERR_STATE);
    check_usable();
    CHECK_STATUS(hvd_stop_timeline(), world.rank ? HVD_OK : HVD_ERR_FILE);
    check_usable();
}

/* ---- Traces for tests/async/check_timeline.py, which knows these calls --------------------- */

static void make_calls(void)
{
    static const char *const names[] = {
        "plain",       "\"quoted\\\"", "tab\t\n\001\177",     "é€😀", "\377\300\200",
        "cut\342\202", "\355\240\200", "\364\220\200\200 %s", "",    ""};
    tensor all[LENGTH(names)];
    CHECK_OK(hvd_group_start());
    for (size_t i = 0; i < LENGTH(names); i++) {
        all[i] = tensor_make((int)i, i ? 1000 : 200000, HVD_FLOAT32);
        all[i].options.codec = "bf16";
        snprintf(all[i].name, sizeof all[i].name, "%s", names[i]);
        tensor_submit(&all[i]);
    }
    CHECK_OK(hvd_group_end());
    for (size_t i = 0; i < LENGTH(names); i++) {
        tensor_finish(&all[i]);
        tensor_free(&all[i]);
    }
}

CASE(traced, by_setting)
{
    start("HVD_SELECTIVE=0");
    make_calls();
}

CASE(traced, by_call)
{
    start("HVD_SELECTIVE=0");
    CHECK_OK(hvd_barrier(HVD_OPTIONS(.name = "before")));
    CHECK_OK(hvd_start_timeline(getenv("TRACE")));
    make_calls();
    CHECK_OK(hvd_stop_timeline());
    CHECK_OK(hvd_barrier(HVD_OPTIONS(.name = "after")));
}
