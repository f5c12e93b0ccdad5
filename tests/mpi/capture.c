#include "tests/mpi/capture.h"

#include <stdlib.h>
#include <unistd.h>

void capture_begin(capture *out, FILE *stream)
{
    fflush(stream);
    *out = (capture){.stream = stream, .file = tmpfile(), .original = dup(fileno(stream))};
    if (!out->file || out->original < 0) {
        perror("capturing output");
        exit(2);
    }
    dup2(fileno(out->file), fileno(stream));
}

const char *capture_end(capture *begun)
{
    fflush(begun->stream);
    dup2(begun->original, fileno(begun->stream));
    close(begun->original);
    rewind(begun->file);
    begun->text[fread(begun->text, 1, sizeof begun->text - 1, begun->file)] = '\0';
    fclose(begun->file);
    return begun->text;
}
