/* Parses any text as /proc/PID/maps. */
#include "sampler/target/maps.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct maps maps;
    maps_parse(xstrndup((const char *)data, size), MAPS_CODE, &maps);
    VECTOR_FOR_EACH (mapping, &maps.mappings)
        if (maps_find(&maps, mapping->start) != mapping ||
            maps_find(&maps, mapping->end - 1) != mapping || strlen(mapping->path) > size)
            abort();
    maps_deinit(&maps);
    return 0;
}
