#include "src/state/checksum.h"

#include <pthread.h>
#include <string.h>

#define POLYNOMIAL 0xc96c5795d7870f42U /* ECMA-182, reflected */

/* [k][b] is the remainder of the byte b followed by k zero bytes. */
static uint64_t remainders[8][256];

static void fill_remainders(void)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t r = byte;
        for (int zeros = 0; zeros < 8; zeros++) {
            for (int bit = 0; bit < 8; bit++)
                r = r >> 1 ^ (r & 1 ? POLYNOMIAL : 0);
            remainders[zeros][byte] = r;
        }
    }
}

uint64_t checksum(uint64_t so_far, const void *data, size_t bytes)
{
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_remainders);
    const unsigned char *next = data;
    uint64_t r = ~so_far;
    for (; bytes >= 8; bytes -= 8, next += 8) {
        uint64_t word = 0;
        memcpy(&word, next, sizeof word);
        word ^= r;
        r = 0;
        for (int i = 0; i < 8; i++)
            r ^= remainders[7 - i][word >> 8 * i & 255];
    }
    for (; bytes > 0; bytes--, next++)
        r = r >> 8 ^ remainders[0][(r ^ *next) & 255];
    return ~r;
}
