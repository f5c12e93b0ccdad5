/* How wide a packer's codes have to be. */
#ifndef COMPRESS_WIDTHS_H
#define COMPRESS_WIDTHS_H

#include <hvd/codes.h>

/* For the numbers from 0 to `largest`. */
INLINE unsigned bits_to_hold(uint32_t largest)
{
    return largest ? (unsigned)(bits_of_double(largest) >> 52) - 1022 : 0;
}

#endif
