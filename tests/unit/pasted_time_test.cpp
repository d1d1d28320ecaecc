// Times as other programs print them. Those marked "run" are the real program's output, with other digits.

#include "client-lib/cli/input/errors.hpp"
#include "client-lib/cli/input/time_reader.hpp"
#include "tests/unit/catch.hpp"

namespace idmint::cli {
namespace {

using TextList = std::initializer_list<const char*>;

std::string read_in(const char* zone, std::string_view text, std::optional<DateOrder> order = {}) {
  TimeReader times{zone != nullptr ? std::optional{Zone{zone}} : std::nullopt, order};
  return format_time(times.read_one(text, UnixMs{}));
}

TEST_CASE("a printed time with an offset is one instant, whatever the zone") {
  const auto check = [](const char* instant, TextList texts) {
    for (const char* text : texts) {
      CAPTURE(text);
      CHECK(read_in(nullptr, text) == instant);
      CHECK(read_in("Asia/Tokyo", text) == instant);
    }
  };
  check("2018-10-10T20:19:24.000Z",
        {
            "Wed Oct 10 20:19:24 +0000 2018",                             // Twitter
            "Wed Oct 10 20:19:24 UTC 2018",                               // run: date -u
            "Wed Oct 10 08:19:24 PM UTC 2018",                            // date, in the US
            "Wed 10 Oct 20:19:24 UTC 2018",                               // date, in Britain
            "Wed Oct 10 17:19:24 -03 2018",                               // run: date, in São Paulo
            "Thu, 11 Oct 2018 01:49:24 +0530",                            // run: date -R, PHP
            "Wed Oct 10 16:19:24 2018 -0400",                             // run: git log
            "1539202764 -0400",                                           // run: git log --date=raw
            "Thu Oct 11 04:19:24 GMT+08:00 2018",                         // run: Java's Date
            "2018-10-10T20:19:24Z[UTC]",                                  // run: ZonedDateTime
            "2018-10-11T04:19:24+08:00[GMT+08:00]",                       // run: likewise
            "Wed Oct 10 2018 16:19:24 GMT-0400 (Eastern Daylight Time)",  // run: JavaScript
            "Wed Oct 10 2018 23:19:24 GMT+0300 (Москва, стандартное время)",
            "Wed, 10 Oct 2018 20:19:24 GMT",                    // run: toUTCString; HTTP
            "Wed, 10 Oct 2018 13:19:24 -0700 (PDT)",            // mail
            "Wednesday, 10-Oct-2018 20:19:24 UTC",              // run: PHP's DATE_COOKIE
            "[10/Oct/2018:13:19:24 -0700]",                     // Apache, nginx
            "2018-10-10 22:19:24 +0200",                        // Ruby
            "10/10/2018 4:19:24 PM -04:00",                     // .NET's DateTimeOffset
            "/Date(1539202764000+0200)/",                       // .NET's JSON
            "ISODate(\"2018-10-10T20:19:24Z\")",                // MongoDB
            "{\"$date\": \"2018-10-10T20:19:24Z\"}",            // mongoexport
            "Timestamp('2018-10-10 20:19:24+0000', tz='UTC')",  // pandas
            "2018-10-10 16:19:24 -0400 ET",
            "2018-10-10 20:19:24 +00:00 Z",
            "datetime.datetime(2018, 10, 10, 20, 19, 24, tzinfo=<UTC>)",                  // pytz
            "datetime.datetime(2018, 10, 10, 20, 19, 24, tzinfo=datetime.timezone.utc)",  // run: repr
            "datetime.datetime(2018, 10, 10, 16, 19, 24, tzinfo=zoneinfo.ZoneInfo(key='America/Toronto'))",
        });
  check("2018-10-10T20:19:24.120Z",
        {
            "2018-10-10T16:19:24,120841905-04:00",                     // run: date -Ins
            "2018-10-10 16:19:24.120133424 -0400",                     // run: ls --full-time, stat
            "2018-10-10 16:19:24.120490-04:00",                        // run: Python
            "2018-10-10 16:19:24.12-04",                               // run: PostgreSQL
            "11.10.2018 02:04:24.120497 +0545",                        // run: its German style
            "2018-10-10 16:19:24.120778751 -0400 EDT m=+0.000015812",  // run: Go
            "2018-10-11 01:49:24.120778751 +0530 +0530",               // run: likewise
            "2018-10-10T16:19:24.120-04:00[America/New_York]",         // run: ZonedDateTime
            "Wed, 10 Oct 2018 16:19:24.120000000 EDT -04:00",          // Rails
            "10-OCT-2018 08.19.24.120000 PM +00:00",                   // Oracle
            "2018-10-10 20:19:24.1200000 +00:00",                      // SQL Server
            "1539202764.1204520",                                      // run: Python's time()
        });
  check("2018-10-10T20:19:24.120Z",
        {"datetime.datetime(2018, 10, 10, 16, 19, 24, 120490, "  // run: repr
         "tzinfo=datetime.timezone(datetime.timedelta(days=-1, seconds=72000), 'EDT'))"});
  check("2018-10-10T20:00:00.000Z", {"2018-10-10T16-04:00", "2018-10-10T16:00-04:00"});  // run: date -I
}

TEST_CASE("a printed time with no offset is read in the given zone, and needs one") {
  const auto check = [](const char* instant, TextList texts) {
    for (const char* text : texts) {
      CAPTURE(text);
      CHECK(read_in("America/New_York", text) == instant);
      CHECK_THROWS_AS(read_in(nullptr, text), BadTable);
      CHECK_THROWS_WITH(read_in(nullptr, text), says("--zone"));
    }
  };
  check("2023-10-26T04:37:00.000Z",
        {
            "Thu Oct 26 00:37:00 2023",                       // run: ctime, Perl
            "Thu Oct 26 00:37:00 EDT 2023",                   // run: date, Java's Date
            "Thu 26 Oct 00:37:00 2023 EDT",                   // run: PostgreSQL's Postgres style
            "10/26/2023 00:37:00 EDT",                        // run: its SQL style
            "10/26/2023 12:37 AM",                            // Excel
            "10/26/2023, 12:37:00 AM",                        // run: toLocaleString
            "26/10/2023, 00:37:00",                           // run: in Britain
            "26-10-2023, 00:37:00",                           // run: in the Netherlands
            "2023-10-26, 12:37:00 a.m.",                      // run: in Canada
            "Thursday, October 26, 2023 at 12:37:00 AM EDT",  // run: in full
            "Oct 26, 2023, 12:37:00\u202FAM",                 // Java 20's DateFormat
            "Oct. 26, 2023, 12:37 a.m.",                      // Django
            "Oct 26, 2023 @ 00:37:00.000",                    // Kibana
            "October 26th 2023, 12:37:00 am",                 // Moment.js
            "26 Oct, 2023 00:37",
            "2023-Oct-26 00:37:00",                    // Boost
            "Oct 26 2023 12:37AM",                     // SQL Server
            "2023/10/26 00:37:00",                     // run: Go's log; nginx
            "2023-10-26 00:37:00.0",                   // run: Java's Timestamp
            "2023-10-26 00:37:00",                     // run: MariaDB, SQLite
            "datetime.datetime(2023, 10, 26, 0, 37)",  // run: repr
        });
  check("2023-10-26T16:37:00.045Z",
        {"Oct 26 2023 12:37:00:045PM", "Thu Oct 26 12:37:00.045123 2023"});  // SQL Server, Apache's errors
}

TEST_CASE("an abbreviation is read only in a zone that used it at that time") {
  CHECK(read_in("America/Chicago", "2023-01-05 10:00 CST") == "2023-01-05T16:00:00.000Z");
  CHECK(read_in("Asia/Shanghai", "2023-01-05 10:00 CST") == "2023-01-05T02:00:00.000Z");
  CHECK(read_in("Asia/Kolkata", "2023-07-05 10:00 IST") == "2023-07-05T04:30:00.000Z");
  CHECK(read_in("Europe/Dublin", "2023-07-05 10:00 IST") == "2023-07-05T09:00:00.000Z");
  CHECK(read_in("Europe/London", "2050-07-05 10:00 BST") == "2050-07-05T09:00:00.000Z");
  CHECK(read_in("Europe/Berlin", "2020-10-25 02:30 CEST") == "2020-10-25T00:30:00.000Z");
  CHECK(read_in("Europe/Berlin", "2020-10-25 02:30 CET") == "2020-10-25T01:30:00.000Z");
  CHECK(read_in("America/Havana", "2023-11-05 00:00 CST") == "2023-11-05T05:00:00.000Z");
  for (const char* zone : {"UTC", "-06:00", "America/Chicago", "America/Sao_Paulo"})
    CHECK_THROWS_WITH(read_in(zone, "2023-07-05 10:00 CST"), says("CST is not the time of"));
}

TEST_CASE("a time that is in doubt is refused with the cause, and can't be a header") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"Thu Oct 10 20:19:24 +0000 2018", "weekday"},
      {"Oct 10 20:19:24", "no year"},                       // syslog
      {"Oct 10 20:19", "no year"},                          // run: ls -l
      {"10/26/23, 1:33 PM", "two digits"},                  // run: SimpleDateFormat
      {"10-OCT-18", "two digits"},                          // Oracle
      {"Wednesday, 10-Oct-18 20:19:24 GMT", "two digits"},  // run: PHP's DATE_RFC850
      {"03/04/2023", "--date-order"},
      {"03-04-2023", "--date-order"},
      {"10.26.2023", "--date-order mdy"},
      {"13/14/2023", "not in the calendar"},
      {"Feb 30 2023", "not in the calendar"},
      {"45225,0257", "spreadsheet"},
      {"Oct 10 2018 20:19 +25:00", "not an offset"},
      {"mer. 10 oct. 2018 20:19:24", "not a time"},
      {"2018-10-10 08:19:24 CH +07:00", "not a time"},  // Vietnamese for PM
      {"2018-10-10 08:19:24 +07:00 PM", "not a time"},
      {"2018-10-10 20:19:24+00 BC", "not a time"},
      {"2018-10-10 20:19:24 EST+5", "not a time"},
      {"2018-10-10 20:19:24+00 2019-01-01", "not a time"},
      {"2018-10-10T20-05", "not a time"},  // a file's name
      {"2018-10-10 20:19:24 GMT (+8)", "not a time"},
      {"NaT", "missing time"},
      {"#N/A", "missing time"},
      {"2018-10-10 13:19 PM", "not a time"},
      {"2018-10-10 20:19.5", "not a time"},
  }));
  CAPTURE(text);
  CHECK_THROWS_WITH(read_in("UTC", text), says(cause));
  if (cause == "not a time") CHECK_THROWS_AS(read_in("UTC", text), TitleOrBadValue);
}

TEST_CASE("all dates of one input have the day first, or all have the month first") {
  CHECK(read_in("UTC", "03/04/2023", DateOrder::day_first) == "2023-04-03T00:00:00.000Z");
  CHECK(read_in("UTC", "03/04/2023", DateOrder::month_first) == "2023-03-04T00:00:00.000Z");
  CHECK(read_in("UTC", "03.04.2023") == "2023-04-03T00:00:00.000Z");
  CHECK(read_in("UTC", "03.04.2023", DateOrder::month_first) == "2023-03-04T00:00:00.000Z");
  CHECK(read_in("UTC", "2023/03/04", DateOrder::day_first) == "2023-03-04T00:00:00.000Z");
  CHECK_THROWS_WITH(read_in("UTC", "10/26/2023", DateOrder::day_first), says("but --date-order is dmy"));

  TimeReader times{Zone{}};
  times.read("10/26/2023");
  CHECK(format_time(times.read("04/04/2023").first) == "2023-04-04T00:00:00.000Z");
  CHECK_THROWS_WITH(times.read("03/04/2023"), says("Before it, \"10/26/2023\" is mdy"));
  CHECK_THROWS_WITH(times.read("26/10/2023"), says("write all dates in one order"));
}

}  // namespace
}  // namespace idmint::cli
