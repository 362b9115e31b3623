/* Tells a retry's share in a number that also moves on its own, such as a balance with interest.
 *
 * Retries alternate with pauses that are longer and have more requests in them, so no clock or
 * request counter moves further over a retry than over every pause. */
#pragma once

#include "apicheck/scene.h"

struct drift_outcome {
    struct changes excess; /* what every retry moved further than any pause did */
    const char *doubt;     /* an amount is too restless to tell; or NULL */
};

/* `first` is what the first request did, and `repeat` what its retry did. Where the first request's
 * move stands out from the drift, later trials see such moves. */
struct drift_outcome drift_weigh(struct scene *scene, const struct changes *first,
                                 const struct changes *repeat);
