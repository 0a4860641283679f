/* Writers on one SQLite file, in the current directory. BEGIN IMMEDIATE waits for its lock. */
#include "tests/targets/locks/timed.h"

#include <sqlite3.h>

static sqlite3 *open_database(void)
{
    sqlite3 *database;
    CHECK(sqlite3_open("busy.db", &database) == SQLITE_OK);
    sqlite3_busy_timeout(database, 20);
    return database;
}

static void *write_rows(void *unused)
{
    for (sqlite3 *database = open_database();;) {
        int status;
        TIMED(status = sqlite3_exec(database, "begin immediate", NULL, NULL, NULL));
        if (status != SQLITE_OK)
            continue;
        burn(2000000);
        sqlite3_exec(database, "replace into t values (1); commit", NULL, NULL, NULL);
    }
    return unused;
}

int main(void)
{
    sqlite3_exec(open_database(), "pragma journal_mode=wal; create table t(x primary key)", NULL,
                 NULL, NULL);
    return contend_and_answer(write_rows, own_waited_ns);
}
