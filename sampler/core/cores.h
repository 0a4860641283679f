/* Reads core files, each as one shot of its process. See docs/cores.md. */
#pragma once

#include "base/sink.h"
#include "sampler/sampler.h"

/* Of `options`, which must outlive it, only those about debug files and the log count. */
struct cores *cores_create(const struct sampler_options *options);
void cores_destroy(struct cores *cores);

/* ERROR_FORMAT or ERROR_DENIED: nothing can be had from this one. */
MUST_CHECK struct error *cores_add(struct cores *cores, const char *path);
/* A program or a library, which is used for any core that had the same build mapped. */
void cores_add_binary(struct cores *cores, const char *path);

/*
 * The cores of one host make one run of one shot, but for several of the same process, which make
 * one run each. No other thread of the sampler may be at work.
 */
MUST_CHECK struct error *cores_read(struct cores *cores, struct sink *sink);
