/* hvd info --codecs. */
#ifndef CLI_CODEC_LIST_H
#define CLI_CODEC_LIST_H

/* Prints every codec, with its parameters. */
void codec_list_print(void);

#endif
