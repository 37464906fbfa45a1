// A test program's chance to act before its tests.
#pragma once

/// Optional. Where a program defines it, main() calls it first, and stops unless it gives true.
[[gnu::weak]] bool prepare_tests();
