// The prelude defines assert. This lets a file's own NDEBUG turn it off.
#ifdef NDEBUG
#undef assert
#define assert(...) ((void)0)
#endif
