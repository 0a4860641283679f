/* Writers on one RocksDB, which times their waits. With "stall", it holds their writes back. */
#include "tests/targets/locks/timed.h"

#include <rocksdb/db.h>
#include <rocksdb/perf_context.h>

static rocksdb::DB *database;

static void *write_rows(void *)
{
    rocksdb::SetPerfLevel(rocksdb::kEnableTime);
    rocksdb::PerfContext *context = rocksdb::get_perf_context();
    std::string value(16384, 'x');
    for (long key = 0;; key++) {
        context->Reset();
        CHECK(database->Put({}, std::to_string(key % 1000), value).ok());
        add_wait(context->write_thread_wait_nanos + context->write_delay_time +
                     context->db_mutex_lock_nanos,
                 0);
    }
}

int main(int count, char **)
{
    rocksdb::Options options;
    options.create_if_missing = true;
    options.allow_concurrent_memtable_write = false;
    if (count > 1) {
        options.write_buffer_size = 1 << 18;
        options.level0_file_num_compaction_trigger = options.level0_slowdown_writes_trigger = 1;
        options.delayed_write_rate = 1 << 21;
    }
    CHECK(rocksdb::DB::Open(options, "rocks", &database).ok());
    return contend_and_answer(write_rows, own_waited_ns);
}
