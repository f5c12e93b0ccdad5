/* The stages of a codec whose blocks need nothing from one another: all empty but pack and unpack.
 */
#ifndef HVD_STATELESS_H
#define HVD_STATELESS_H

#include <hvd/stages.h>

typedef struct no_state {
    char unused;
} encoder, decoder;

INLINE void analyse(encoder *e, unsigned b, block x)
{
    (void)e, (void)b, (void)x;
}

INLINE void allot(encoder *e, const group *g)
{
    (void)e, (void)g;
}

INLINE void seal(encoder *e, const group *g, const uint8_t *encoded)
{
    (void)e, (void)g, (void)encoded;
}

INLINE void unseal(decoder *d, const group *g, const uint8_t *encoded)
{
    (void)d, (void)g, (void)encoded;
}

#endif
