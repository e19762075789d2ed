#include "cli/command.h"

int main(int argc, char** argv) { return wattle::run(argc, argv); }
