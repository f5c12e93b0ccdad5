/* Seeded jobs for the exact kernel, on four rows of input. */
#ifndef TESTS_UNIT_EXACT_JOBS_H
#define TESTS_UNIT_EXACT_JOBS_H

#include "compress/kernel.h"
#include "tests/unit/draw.h"

enum { EXACT_MOST = 9000, EXACT_ROOM = 16 * EXACT_MOST + 8 };

static inline exact_job draw_exact_job(uint64_t *seed, unsigned char (*inputs)[EXACT_ROOM])
{
    element type = (element)(draw(seed) % HVD_BOOL);
    hvd_op op = (hvd_op)(draw(seed) % (HVD_PRODUCT + 1));
    exact_job job = exact_job_for(draw(seed) % EXACT_MOST, op, element_wide(type, op), NULL);
    double scale = element_is_float(type) && draw(seed) % 2 ? 0.3 : 1;
    job.first = (operand){inputs[0] + draw(seed) % 8, type, scale};
    job.others = (operand){inputs[1], type, scale};
    job.other_count = (int)(draw(seed) % 3);
    job.other_stride = EXACT_ROOM;
    job.last.data = draw(seed) % 2 ? inputs[3] : NULL;
    if (draw(seed) % 2) {
        job.output_kind = type;
        job.divisor = op == HVD_AVERAGE ? 3 : 1;
        job.postscale = scale;
    }
    return job;
}

#endif
