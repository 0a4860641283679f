#include "base/demangle.h"
#include "base/limits.h"
#include "tests/unit/support/unit.h"

#include <stdio.h>
#include <string.h>

static void check(const char *symbol, const char *expected)
{
    AUTO_FREE char *name = demangle(symbol);
    assert_string_equal(name, expected);
}

TEST(drops_versions_and_clone_marks)
{
    check("poll@@GLIBC_2.2.5", "poll");
    check("__GI___lll_lock_wait", "__lll_lock_wait");
    check("work.part.0.isra.12.cold", "work");
    check("work.constprop.3.lto_priv.0", "work");
    check("work.llvm.1234567890", "work");
    check("dynamics.1.constprop.0", "dynamics");
    check("main.init.0", "main.init.0");
    check("main._omp_fn.0.cold", "main._omp_fn.0");
    check("runtime.main.func1", "runtime.main.func1");
    check("mime.part", "mime.part");
    check(".cold", ".cold");
}

TEST(gives_cxx_names_without_parameters)
{
    check("_ZN2db5Table4scanEiPKc", "db::Table::scan");
    check("_ZNK2db5Table4sizeEv.isra.0", "db::Table::size");
    check("_Z3maxIiET_S0_S0_", "max<int>");
    check("_ZN2db4nameB5cxx11Ev", "db::name");
    check("_ZN2db5TableclEi", "db::Table::operator()");
    check("_Z5solvePd._omp_fn.2", "solve._omp_fn.2");
    check("_Z99short", "_Z99short");
}

TEST(gives_rust_names_without_hashes)
{
    check("_ZN3std6thread5sleep17h0f3a9c41d27be856E", "std::thread::sleep");
    check("_ZN36_$LT$a..B$u20$as$u20$core..Clone$GT$5clone17h0f3a9c41d27be856E.llvm.77",
          "<a::B as core::Clone>::clone");
    check("_RNvNtCs1234_5store5index6lookup", "store::index::lookup");
}

TEST(gives_fortran_names_with_their_module)
{
    check("__solver_MOD_relax", "solver::relax");
    check("__solver_MOD_relax._omp_fn.0", "solver::relax._omp_fn.0");
    check("_QMsolverPrelax", "solver::relax");
    check("_QMsolverFrelaxPsweep", "solver::relax::sweep");
    check("_QQmain", "_QQmain");
    check("dgemm_", "dgemm_");
}

TEST(stops_a_name_that_doubles_at_every_step)
{
    char symbol[1024] = "_Z1fI1aIiE";
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        snprintf(symbol + strlen(symbol), 16, "S0_IS%c_S%c_E", *digit, *digit);
    snprintf(symbol + strlen(symbol), 16, "Evv");
    AUTO_FREE char *name = demangle(symbol);
    assert_memory_equal(name, "f<a<int>, a<a<int>", 18);
    assert_int_equal(strlen(name), LIMIT_TEXT + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drops_versions_and_clone_marks),
        cmocka_unit_test(gives_cxx_names_without_parameters),
        cmocka_unit_test(gives_rust_names_without_hashes),
        cmocka_unit_test(gives_fortran_names_with_their_module),
        cmocka_unit_test(stops_a_name_that_doubles_at_every_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
