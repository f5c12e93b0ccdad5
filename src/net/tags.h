/* The tags of a communicator's messages. */
#ifndef NET_TAGS_H
#define NET_TAGS_H

enum {
    TAG_EXCHANGE,
    TAG_ASK, /* these three are the monitor's */
    TAG_ANSWER,
    TAG_FAILED,
    TAG_CHECKPOINT,
    TAG_PROBE,
    TAG_SUBSET,
    TAG_ROUTE_TRIAL,
    TAG_FIRST_CHANNEL
};

#endif
