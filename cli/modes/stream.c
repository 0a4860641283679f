/* The half of --job that runs on each node: samples, and sends the recording to the login node. */
#include "aggregate/recording/recording.h"
#include "cli/modes/modes.h"
#include "cli/signals/signals.h"
#include "cli/slurm/wire.h"
#include "cli/terminal/message.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct stream {
    struct sink sink;
    const char *node;
    struct sampler *sampler;
    struct recording_writer *writer;
    int buffer; /* a file in memory, which the writer fills and this module empties */
    uint64_t sent;
};

static struct error *send_buffer(struct stream *stream)
{
    size_t size = recording_writer_size(stream->writer) - stream->sent;
    if (!size)
        return NULL;
    stream->sent += size;
    AUTO_FREE char *bytes = xmalloc(size);
    if (pread(stream->buffer, bytes, size, 0) != (ssize_t)size ||
        lseek(stream->buffer, 0, SEEK_SET) || !wire_send(stream->node, WIRE_DATA, bytes, size))
        return error_from_errno(errno, "cannot send the recording");
    return NULL;
}

static struct error *accept_event(struct sink *sink, const struct event *event)
{
    struct stream *stream = CONTAINER_OF(sink, struct stream, sink);
    /* The input ends on Ctrl-C at the login node, and also if stackshot dies there. */
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0)
        sampler_finish(stream->sampler, END_INTERRUPTED);
    struct sink *writer = recording_writer_sink(stream->writer);
    TRY(writer->accept(writer, event));
    return send_buffer(stream);
}

static struct error *sample(const struct options *options, const char *node)
{
    AUTO_CLOSE int buffer = (int)syscall(SYS_memfd_create, "recording", 0);
    if (buffer < 0)
        return error_from_errno(errno, "cannot make a buffer");
    struct stream stream = {.sink.accept = accept_event, .node = node, .buffer = buffer};
    TRY(sampler_create(&options->sampler, &stream.sampler));
    stream.writer = recording_writer_create(buffer, "the buffer");
    signals_watch(stream.sampler);
    struct error *error = sampler_run(stream.sampler, &stream.sink);
    signals_watch(NULL);
    recording_writer_destroy(stream.writer);
    sampler_destroy(stream.sampler);
    return error;
}

int mode_stream(const struct options *options)
{
    const char *node = getenv("SLURMD_NODENAME");
    if (!node)
        return message_error(error_create(ERROR_USAGE, "--stream is for the samplers that --job "
                                                       "starts; use -f recording"));
    signals_catch();
    struct error *error = sample(options, node);
    enum wire_kind kind = WIRE_DONE;
    if (error)
        kind = error->code == ERROR_NO_TARGET ? WIRE_NO_TASK : WIRE_FAILURE;
    const char *text = error ? error->message : "";
    bool sent = wire_send(node, kind, text, strlen(text));
    error_destroy(error);
    /* A failure has been told, and must not count against the job. */
    return sent ? STATUS_DONE : STATUS_FAILED;
}
