/* The tags on a communicator's communicator. */
#ifndef NET_TAGS_H
#define NET_TAGS_H

enum { TAG_EXCHANGE, TAG_ASK, TAG_ANSWER, TAG_FAILED, TAG_STATE, TAG_PROBE, TAG_FIRST_CHANNEL };

#endif
