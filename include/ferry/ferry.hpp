#pragma once

// All that a service needs. Coroutine handlers, drivers' options and test tools have their own.

#include <ferry/app.hpp>
#include <ferry/codec.hpp>
#include <ferry/connection.hpp>
#include <ferry/contract.hpp>
#include <ferry/detail/consume.hpp>
#include <ferry/handler.hpp>
#include <ferry/part.hpp>
#include <ferry/publisher.hpp>
#include <ferry/requester.hpp>
#include <ferry/scope.hpp>
