/* Which of the launcher's signals are still to be passed on, when the relay reports late. */
#include "cli/launch/forwarder.h"
#include "tests/unit/support/unit.h"

#define SIGNAL(which) (&(struct signal_info){.number = (which)})
#define NO_COMMAND INT32_MAX

static const int opposites[][2] = {{SIGCONT, SIGTSTP}, {SIGTTIN, SIGCONT}};

TEST(a_signal_to_the_group_undoes_only_what_came_before_it)
{
    for (size_t i = 0; i < ARRAY_LENGTH(opposites); i++) {
        int to_group = opposites[i][0], to_launcher = opposites[i][1];
        for (int later = 0; later < 2; later++) {
            struct forwarder forwarder;
            forwarder_init(&forwarder, NO_COMMAND);
            forwarder_launcher_got(&forwarder, SIGNAL(later ? to_group : to_launcher));
            forwarder_launcher_got(&forwarder, SIGNAL(later ? to_launcher : to_group));
            forwarder_relay_got(&forwarder, SIGNAL(to_group));
            assert_false(forwarder_holds(&forwarder, to_group));
            assert_int_equal(forwarder_holds(&forwarder, to_launcher), later);
            forwarder_deinit(&forwarder);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signal_to_the_group_undoes_only_what_came_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
