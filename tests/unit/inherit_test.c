#include "src/config/values.h"
#include "src/dropin/inherit.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static double timeout_with(const char *stated)
{
    settings s;
    setenv("HVD_TIMEOUT", stated, 1);
    assert_int_equal(settings_read(0, &s), HVD_OK);
    inherit_settings(&s);
    double timeout = s.timeout;
    settings_free(&s);
    return timeout;
}

static void the_drop_in_times_out_only_if_asked(void **state)
{
    (void)state;
    assert_true(timeout_with("") == 0);
    assert_true(timeout_with("1800") == 1800);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_drop_in_times_out_only_if_asked)};
    return cmocka_run_group_tests_name("inherit", tests, NULL, NULL);
}
