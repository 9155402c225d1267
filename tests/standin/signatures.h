// Appended to the host build of the kernels: tells the stand-in which parameters are pointers.

template <class T> struct Letter { static const char value = 'i'; };
template <class T> struct Letter<T*> { static const char value = 'p'; };

template <class... A>
static const char* letters(void (*)(A...)) {
    static const char text[] = {Letter<A>::value..., 0};
    return text;
}

extern "C" EXPORTED const char* standin_signature(const char* name) {
#define SIGNATURE(kernel) if (!strcmp(name, #kernel)) return letters(kernel);
    EACH_KERNEL(SIGNATURE)
    return "";
}
