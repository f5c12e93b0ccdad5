/* A codec of two rounds. The first finds the largest magnitude on any rank; the second sends each
 * value as a 16-bit multiple of the step that follows from it. Sums on the grid are exact. */
#ifndef TESTS_ENGINE_GRID_H
#define TESTS_ENGINE_GRID_H

#include "compress/codec.h"

enum { GRID_STEPS = 64 }; /* from zero to the largest magnitude */

extern const codec codec_grid;

#endif
