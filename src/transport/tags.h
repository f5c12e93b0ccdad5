/* The tags on a context's communicator. */
#ifndef TRANSPORT_TAGS_H
#define TRANSPORT_TAGS_H

enum { TAG_EXCHANGE, TAG_ASK, TAG_ANSWER, TAG_FAILED, TAG_STATE, TAG_PROBE, TAG_FIRST_TRACK };

#endif
