// A folder that lasts as long as a test.
#pragma once

#include "support/temporary_folder.h"
