#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
void __tepal_assert(_Bool, const char *);
#define assert(condition) __tepal_assert((condition), #condition)
#endif
#define static_assert _Static_assert
