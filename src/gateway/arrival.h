/* Sorts each request that arrives: it is refused, passed on, or becomes an attempt. */
#pragma once

#include "http/exchange.h"

/* The server's on_request. */
void arrival_admit(struct http_exchange *exchange);
