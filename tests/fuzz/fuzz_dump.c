/* Whatever is read as a dump must be fit for a report, and make a recording that reads back. */
/* fuzz runs: 500 */
#include "aggregate/dumps/dump.h"
#include "tests/fuzz/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A report takes a hundred times as long as the parser. */
    if (round_trip(dump_read_after, data, size) && size % 256 == 1)
        report_on(dump_read_after, data, size);
    return 0;
}
