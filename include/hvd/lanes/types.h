/* 32 lanes, held as the parts that the including lane set has defined. */
#ifndef HVD_LANES_TYPES_H
#define HVD_LANES_TYPES_H

typedef struct floats {
    float_part part[PARTS];
} floats;

typedef struct words {
    word_part part[PARTS];
} words;

#endif
