/* The frames that most of these programs spin under: spin < inner < outer. */
#pragma once

#include "tests/targets/target.h"

static volatile int for_ever = 1;

static FRAME void spin(void)
{
    say_ready();
    while (for_ever)
        burn(100000);
}

static FRAME void inner(void)
{
    spin();
    NO_TAIL_CALL();
}

static FRAME void outer(void)
{
    inner();
    NO_TAIL_CALL();
}
