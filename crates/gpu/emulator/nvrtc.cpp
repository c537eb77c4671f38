// Stands in for NVRTC. Its "machine code" is the path of a library that the script `compile` has made.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

constexpr int SUCCESS = 0, COMPILATION_FAILED = 6;
constexpr int CAPABILITIES[] = {70, 75, 80, 86, 89, 90};

struct Program {
    std::string source, library, log;
};

template <typename T>
int answer(T* result, T value) {
    *result = value;
    return SUCCESS;
}

int size_of(const std::string& text, size_t* size) { return answer(size, text.size() + 1); }

int copy(const std::string& text, char* out) {
    strcpy(out, text.c_str());
    return SUCCESS;
}

}  // namespace

extern "C" {

// The version is part of the key in Boskage's kernel cache, and no real NVRTC has this one.
int nvrtcVersion(int* major, int* minor) {
    *major = *minor = 0;
    return SUCCESS;
}

int nvrtcGetNumSupportedArchs(int* count) { return answer<int>(count, std::size(CAPABILITIES)); }

int nvrtcGetSupportedArchs(int* out) {
    memcpy(out, CAPABILITIES, sizeof CAPABILITIES);
    return SUCCESS;
}

int nvrtcCreateProgram(Program** program, const char* source) { return answer(program, new Program{source, {}, {}}); }

int nvrtcDestroyProgram(Program** program) {
    delete *program;
    return SUCCESS;
}

int nvrtcCompileProgram(Program* program) {
    const std::string name = PROGRAMS "/" + std::to_string(std::hash<std::string>()(program->source));
    program->library = name + ".so";
    if (std::ifstream(program->library)) return SUCCESS;

    const std::string command = "'" COMPILE "' '" + name + "' 2>'" + name + ".log'";
    FILE* const input = popen(command.c_str(), "we");
    fputs(program->source.c_str(), input);
    if (pclose(input) == 0) return SUCCESS;
    std::getline(std::ifstream(name + ".log"), program->log, '\0');
    return COMPILATION_FAILED;
}

int nvrtcGetCUBINSize(Program* program, size_t* size) { return size_of(program->library, size); }
int nvrtcGetCUBIN(Program* program, char* out) { return copy(program->library, out); }
int nvrtcGetProgramLogSize(Program* program, size_t* size) { return size_of(program->log, size); }
int nvrtcGetProgramLog(Program* program, char* out) { return copy(program->log, out); }
}
