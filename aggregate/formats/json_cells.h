/* The cells of a view's table as JSON. */
#pragma once

#include "aggregate/json/writer.h"
#include "aggregate/views/view_table.h"

void json_put_estimate(struct json_writer *writer, const char *key, struct estimate estimate);
void json_put_cell(struct json_writer *writer, const char *key, const struct cell *cell);
