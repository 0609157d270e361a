// Which faults a stand-in has. STAND_IN names them, with commas between them. While the file in
// STAND_IN_CURED exists, there are none.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fault(const char *name) {
    if (getenv("STAND_IN_CURED") && access(getenv("STAND_IN_CURED"), F_OK) == 0) return 0;
    char list[256], item[64];
    snprintf(list, sizeof list, ",%s,", getenv("STAND_IN") ?: "");
    snprintf(item, sizeof item, ",%s,", name);
    return strstr(list, item) != NULL;
}
