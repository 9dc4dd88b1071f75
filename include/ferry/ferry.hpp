#pragma once

// All that a service needs. Coroutine handlers, drivers' options and test tools have their own.

#include <ferry/app.hpp>
#include <ferry/connection.hpp>
