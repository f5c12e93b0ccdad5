/* A value that is taken must equal its canonical spelling, and a refusal must name the setting.
 * The first byte chooses the setting. */
#include "src/config/values.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    int row = data[0] % SETTINGS;
    char *text = text_of(data + 1, size - 1);
    settings read;
    INSIST(settings_read(0, &read) == HVD_OK);
    if (settings_adopt(&read, row, text, 1) != HVD_OK)
        INSIST(strstr(hvd_last_error(), setting_table[row].name));
    else if (read.values[row].rank != BY_DEFAULT)
        INSIST(settings_adopt(&read, row, read.values[row].canonical, 2) == HVD_OK);
    settings_free(&read);
    free(text);
    return 0;
}
