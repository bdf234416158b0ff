#include "api/private.h"

int main(int count, char** words) { return plait_private_main(count, words); }
