/* stackshot's exit statuses. */
#pragma once

enum status {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_NO_TARGET,
    STATUS_THRESHOLD,
    STATUS_HANG,
};
