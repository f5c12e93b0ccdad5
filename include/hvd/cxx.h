/* The initialisers of hvd.h, for C++. */
#ifndef HVD_CXX_H
#define HVD_CXX_H

/* C++ wants designators in order, if at all, so each ".field = value" makes a setter instead. That
 * happens in the caller's expression, where its temporaries last until the call returns. */
template <class T> inline T hvd_sized_()
{
    T made = T();
    made.size = sizeof(T);
    return made;
}
template <class T, T hvd_options::*field> struct hvd_setter_ {
    T value;
    hvd_setter_ &operator=(T given)
    {
        value = given;
        return *this;
    }
    void apply(hvd_options &options) const
    {
        options.*field = value;
    }
};
#define HVD_FIELD_(field) hvd_setter_<decltype(hvd_options::field), &hvd_options::field> field
struct hvd_fields_ {
    HVD_FIELD_(codec);
    HVD_FIELD_(name);
    HVD_FIELD_(prescale);
    HVD_FIELD_(postscale);
    HVD_FIELD_(shape);
    HVD_FIELD_(dimensions);
    HVD_FIELD_(algorithm);
    HVD_FIELD_(stream);
    HVD_FIELD_(priority);
    HVD_FIELD_(process_set);
    static void apply(hvd_options & /* no field was named */)
    {
    }
};
template <class... Setters>
inline const hvd_options *hvd_set_(hvd_options &&options, const Setters &...setters)
{
    options.prescale = options.postscale = 1;
    options.scales_stated = 1;
    const int each[] = {(setters.apply(options), 0)...};
    (void)each;
    return &options;
}
#define HVD_SETTERS_(a, b, c, d, e, f, g, h, i, j, k, l, ...)                                \
    hvd_fields_() a, hvd_fields_() b, hvd_fields_() c, hvd_fields_() d, hvd_fields_() e,     \
        hvd_fields_() f, hvd_fields_() g, hvd_fields_() h, hvd_fields_() i, hvd_fields_() j, \
        hvd_fields_() k, hvd_fields_() l
#define HVD_OPTIONS(...) \
    hvd_set_(hvd_sized_<hvd_options>(), HVD_SETTERS_(__VA_ARGS__, , , , , , , , , , , , ))
#define HVD_STATISTICS_INIT hvd_sized_<hvd_statistics>()

#endif
