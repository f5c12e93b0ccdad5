/* The parts of `hvd plan --json` that a forecast and a ranking of meshes share. */
#ifndef CLI_PLAN_JSON_H
#define CLI_PLAN_JSON_H

#include "src/cli/plan.h"

#include <jansson.h>

/* Returns the top object, with the format's version and the cluster. From here on a lack of memory
 * ends the program, so the results of Jansson's functions need no checks. */
json_t *document_open(const plan_cluster *cluster);
/* Writes the object to stdout, and frees it. */
void document_print(json_t *document);

/* A whole number is written as an integer. NaN and the infinities, which JSON lacks, are null. */
void set_number(json_t *object, const char *key, double value);
/* NULL is null. A byte that is not part of a UTF-8 character is read as Latin-1. */
void set_text(json_t *object, const char *key, const char *text);
void set_boolean(json_t *object, const char *key, bool value);

/* Each adds an empty value to its parent, which owns it, and returns it. */
json_t *set_object(json_t *object, const char *key);
json_t *set_array(json_t *object, const char *key);
json_t *append_object(json_t *array);

#endif
