/* One binary's debug information, read on demand. Answers are plain data that live as long as the handle.
 * Thread-safe: one lock guards the one libdw handle. A malformed unit gives a notice and no answers. */
#pragma once

struct debuginfo;
