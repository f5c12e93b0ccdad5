/* Judges the collectives other than allreduce. Each rank checks all that it has received. */
#include "../common/job.h"
#include "../common/types.h"
#include "check.h"
#include "reference.h"

#include <math.h>
#include <string.h>

typedef struct tally {
    double wrong, not_finite, error, excess, result_energy, input_energy;
} tally;

/* `count` elements at `got` should be those of `rank` from `first` on, or all ranks' reduced. */
typedef struct stretch {
    const char *got;
    int rank;
    size_t first, count;
} stretch;

static void tally_chunk(const data *source, const call *made, stretch s, double allowed,
                        tally *sums)
{
    static chunk got, wanted;
    static float_reference right;
    static double values[CHUNK];
    size_t size = types[made->type].size, skipped = s.first % CHUNK;
    size_t start = s.first - skipped, length = skipped + s.count;
    copy_now(made->place, &got, s.got, s.count * size);
    if (!timed_reduces())
        data_chunk(source, s.rank, start, length, &wanted);
    if (!types[made->type].is_float) {
        if (timed_reduces())
            reference_integers(source, start, length, &wanted);
        for (size_t i = 0; i < s.count; i++)
            sums->wrong +=
                !!memcmp(got.bytes + i * size, wanted.bytes + (skipped + i) * size, size);
        return;
    }
    if (timed_reduces()) {
        reference_floats(source, start, length, &right);
        sums->input_energy += right.input_energy;
    } else {
        widen(made->type, &wanted, length, right.values);
    }
    widen(made->type, &got, s.count, values);
    for (size_t i = 0; i < s.count; i++) {
        double value = right.values[skipped + i], error = fabs(values[i] - value);
        double excess = fmax(0, error - right.rounding[skipped + i]);
        sums->wrong += !isfinite(error) || excess > allowed;
        sums->not_finite += !isfinite(error);
        sums->error += error * error;
        sums->excess += excess * excess;
        sums->result_energy += value * value;
    }
}

static stretch stretch_from(const call *made, int rank)
{
    size_t each = share_count(made), own = (size_t)hvd_rank() * each, theirs = (size_t)rank * each;
    const char *got = (const char *)made->output + theirs * types[made->type].size;
    bool is_own_root = rank == made->root && rank == hvd_rank();
    switch (timed) {
    case REDUCE: return (stretch){made->output, rank, 0, is_own_root ? made->count : 0};
    case BROADCAST: return (stretch){made->output, rank, 0, rank == made->root ? made->count : 0};
    case REDUCESCATTER: return (stretch){got, rank, own, rank == hvd_rank() ? each : 0};
    default: return (stretch){got, rank, timed == ALLTOALL ? own : theirs, each};
    }
}

verdict check_shares(const data *source, const call *made, double limit, double tolerance)
{
    tally sums = {0};
    for (int rank = 0; rank < hvd_size(); rank++) {
        for (stretch left = stretch_from(made, rank); left.count > 0;) {
            stretch now = left;
            now.count = chunk_length(left.first % CHUNK, CHUNK);
            now.count = now.count < left.count ? now.count : left.count;
            tally_chunk(source, made, now, tolerance, &sums);
            left.got += now.count * types[made->type].size;
            left.first += now.count;
            left.count -= now.count;
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, &sums, sizeof sums / sizeof(double), MPI_DOUBLE, MPI_SUM,
                  job_group());
    bool within = limit > 0 && !(sums.excess > limit * fmax(sums.input_energy, sums.result_energy));
    verdict found = {.wrong = within ? sums.not_finite : sums.wrong, .nmse = NAN};
    if (types[made->type].is_float)
        found.nmse = sums.error == 0 ? 0 : sums.error / sums.result_energy;
    return found;
}
