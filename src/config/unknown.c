#include "src/config/unknown.h"

#include "compress/similarity.h"
#include "src/config/table.h"
#include "src/net/bootstrap.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "HVD_"
enum { PREFIX_LENGTH = sizeof PREFIX - 1 };

/* A name that holds a setting's whole name means that one, whatever else it resembles. */
static double nearness(const char *name, const char *known)
{
    name += PREFIX_LENGTH;
    known += PREFIX_LENGTH;
    return similarity(name, known) + (strcasestr(name, known) != NULL);
}

const char *setting_nearest(const char *name)
{
    const char *nearest = setting_table[0].name;
    for (int row = 1; row < SETTINGS; row++)
        if (nearness(name, setting_table[row].name) > nearness(name, nearest))
            nearest = setting_table[row].name;
    return nearest;
}

/* This process's first unknown name that sorts after `after`; empty if there is none. */
static void next_unknown(const char *after, char next[SETTING_NAME])
{
    next[0] = '\0';
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, PREFIX, PREFIX_LENGTH) != 0)
            continue;
        char name[SETTING_NAME];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        if (strcmp(name, setting_nearest(name)) != 0 && strcmp(name, after) > 0 &&
            (!next[0] || strcmp(name, next) < 0))
            memcpy(next, name, sizeof name);
    }
}

/* Finds the name that sorts first over all ranks, and the lowest rank that has it; INT_MAX if no
 * rank has any. It goes letter by letter, which MPI's own minimum can do. */
static hvd_status first_anywhere(net_comm comm, const char *mine, char *first, int *holder)
{
    bool leading = mine[0] != '\0';
    for (int i = 0; i < SETTING_NAME; i++) {
        int letter = leading ? (unsigned char)mine[i] : INT_MAX, least[2] = {letter, comm.rank};
        TRY(net_allreduce(comm, least, 1, NET_INT_PAIR_MIN));
        *holder = least[0] == INT_MAX ? INT_MAX : least[1];
        first[i] = (char)least[0];
        leading = leading && letter == least[0];
        if (least[0] == INT_MAX || least[0] == '\0')
            break;
    }
    return HVD_OK;
}

hvd_status settings_warn_of_unknown(net_comm comm)
{
    static atomic_bool warned;
    bool silent = warned;

    for (char name[SETTING_NAME] = "";;) {
        char mine[SETTING_NAME] = "";
        if (!silent)
            next_unknown(name, mine);
        if (mine[0])
            warned = true;
        int holder = INT_MAX;
        TRY(first_anywhere(comm, mine, name, &holder));
        if (holder == INT_MAX)
            return HVD_OK;
        if (holder == comm.rank)
            warning("%s is not a setting; did you mean %s?", name, setting_nearest(name));
    }
}
