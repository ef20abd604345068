// Clocks, which may show any time but never go back, and the calendar in UTC.
#include "format.h"
#include <pthread.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { MILLION = 1000000, BILLION = 1000000000, DAY = 24 * 60 * 60, DAYS_OF_400_YEARS = 146097 };
/// From 1 March of the year 0 to 1970. A year that starts in March has its leap day last.
enum { EPOCH_DAY = 719468 };

static struct timespec read_clock(void) {
  static _Thread_local struct timespec last;
  struct {
    uint32_t seconds, nanoseconds;
  } choice;
  __unmaze_choose(&choice, sizeof choice);
  struct timespec now = {choice.seconds, least(choice.nanoseconds, BILLION - 1)};
  bool is_later = (now.tv_sec > last.tv_sec) | ((now.tv_sec == last.tv_sec) & (now.tv_nsec > last.tv_nsec));
  return last = (struct timespec){pick(is_later, now.tv_sec, last.tv_sec), pick(is_later, now.tv_nsec, last.tv_nsec)};
}

time_t time(time_t *copy) {
  time_t now = read_clock().tv_sec;
  if (copy) *copy = now;
  return now;
}

int clock_gettime(clockid_t clock, struct timespec *now) { return *now = read_clock(), 0; }
int timespec_get(struct timespec *now, int base) { return *now = read_clock(), base; }

int gettimeofday(struct timeval *time, void *zone) {
  struct timespec now = read_clock();
  *time = (struct timeval){now.tv_sec, (uint32_t)now.tv_nsec / 1000};
  if (zone) *(struct timezone *)zone = (struct timezone){0};
  return 0;
}

clock_t clock(void) {
  struct timespec now = read_clock();
  return now.tv_sec * MILLION + (uint32_t)now.tv_nsec / 1000;
}

unsigned sleep(unsigned seconds) { return pthread_testcancel(), 0; }
int usleep(useconds_t microseconds) { return pthread_testcancel(), 0; }
int nanosleep(const struct timespec *duration, struct timespec *left) { return pthread_testcancel(), 0; }

double difftime(time_t later, time_t earlier) { return later - earlier; }

/// Rounds down.
INLINE int64_t quotient(int64_t a, int64_t b) { return a / b - (a % b < 0); }

/// The days from 1970 to the start of a month, which may be outside of 0 to 11.
static int64_t first_day(int64_t year, int64_t month) {
  int64_t carried = quotient(month - 2, 12);
  year += carried, month -= 2 + 12 * carried;
  return year * 365 + quotient(year, 4) - quotient(year, 100) + quotient(year, 400) + (153 * month + 2) / 5 - EPOCH_DAY;
}

struct tm *gmtime_r(const time_t *time, struct tm *parts) {
  int64_t days = quotient(*time, DAY), cycle = quotient(days + EPOCH_DAY, DAYS_OF_400_YEARS);
  uint32_t second = *time - days * DAY, day = days + EPOCH_DAY - cycle * DAYS_OF_400_YEARS;
  uint32_t centuries = least(day / 36524, 3);
  day -= centuries * 36524;
  uint32_t leap_periods = day / 1461;
  day -= leap_periods * 1461;
  uint32_t years = least(day / 365, 3);
  day -= years * 365;
  uint32_t month = (5 * day + 2) / 153;
  int64_t year = cycle * 400 + centuries * 100 + leap_periods * 4 + years + (month >= 10);
  if (year - 1900 != (int)(year - 1900)) return errno = EOVERFLOW, NULL;
  *parts = (struct tm){
      .tm_sec = second % 60,
      .tm_min = second / 60 % 60,
      .tm_hour = second / 3600,
      .tm_mday = day - (153 * month + 2) / 5 + 1,
      .tm_mon = (month + 2) % 12,
      .tm_year = year - 1900,
      .tm_wday = days + 4 - 7 * quotient(days + 4, 7),
      .tm_yday = days - first_day(year, 0),
      .tm_zone = "GMT",
  };
  return parts;
}

struct tm *localtime_r(const time_t *time, struct tm *parts) {
  return gmtime_r(time, parts) ? (parts->tm_zone = "UTC", parts) : NULL;
}

static struct tm shared_parts;
struct tm *gmtime(const time_t *time) { return gmtime_r(time, &shared_parts); }
struct tm *localtime(const time_t *time) { return localtime_r(time, &shared_parts); }
void tzset(void) {}

static time_t seconds_of(const struct tm *parts) {
  int64_t days = first_day(parts->tm_year + 1900l, parts->tm_mon) + parts->tm_mday - 1;
  return days * DAY + parts->tm_hour * 3600l + parts->tm_min * 60l + parts->tm_sec;
}

time_t timegm(struct tm *parts) {
  time_t time = seconds_of(parts);
  return gmtime_r(&time, parts) ? time : -1;
}

time_t mktime(struct tm *parts) {
  time_t time = seconds_of(parts) - pick(parts->tm_isdst > 0, 3600, 0);
  return localtime_r(&time, parts) ? time : -1;
}

static const char *name_of(int index, bool is_month) {
  static const char *const days[] = {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};
  static const char *const months[] = {"January", "February", "March",     "April",   "May",      "June",
                                       "July",    "August",   "September", "October", "November", "December"};
  return (unsigned)index >= (is_month ? 12 : 7) ? "?" : (is_month ? months : days)[__unmaze_each(index)];
}

enum { PIECE = 96 };

static void convert(char piece[PIECE], char letter, const struct tm *parts) {
  switch (letter) {
  case 'a': return print_text(piece, PIECE, "%.3s", name_of(parts->tm_wday, false));
  case 'A': return print_text(piece, PIECE, "%s", name_of(parts->tm_wday, false));
  case 'b':
  case 'h': return print_text(piece, PIECE, "%.3s", name_of(parts->tm_mon, true));
  case 'B': return print_text(piece, PIECE, "%s", name_of(parts->tm_mon, true));
  case 'd': return print_text(piece, PIECE, "%02d", parts->tm_mday);
  case 'e': return print_text(piece, PIECE, "%2d", parts->tm_mday);
  case 'H': return print_text(piece, PIECE, "%02d", parts->tm_hour);
  case 'I': return print_text(piece, PIECE, "%02d", (parts->tm_hour + 11) % 12 + 1);
  case 'j': return print_text(piece, PIECE, "%03d", parts->tm_yday + 1);
  case 'm': return print_text(piece, PIECE, "%02d", parts->tm_mon + 1);
  case 'M': return print_text(piece, PIECE, "%02d", parts->tm_min);
  case 'p': return print_text(piece, PIECE, "%cM", (int)pick(parts->tm_hour < 12, 'A', 'P'));
  case 's': return print_text(piece, PIECE, "%ld", seconds_of(parts));
  case 'S': return print_text(piece, PIECE, "%02d", parts->tm_sec);
  case 'w': return print_text(piece, PIECE, "%d", parts->tm_wday);
  case 'y': return print_text(piece, PIECE, "%02d", (parts->tm_year % 100 + 100) % 100);
  case 'Y': return print_text(piece, PIECE, "%ld", parts->tm_year + 1900l);
  case 'z': return print_text(piece, PIECE, "%+05ld", parts->tm_gmtoff / 3600 * 100 + parts->tm_gmtoff / 60 % 60);
  case 'Z': return print_text(piece, PIECE, "%s", parts->tm_zone ? parts->tm_zone : "UTC");
  case 'n': return print_text(piece, PIECE, "\n");
  case 't': return print_text(piece, PIECE, "\t");
  case '%': return print_text(piece, PIECE, "%%");
  case 'c': strftime(piece, PIECE, "%a %b %e %T %Y", parts); return;
  case 'D':
  case 'x': strftime(piece, PIECE, "%m/%d/%y", parts); return;
  case 'F': strftime(piece, PIECE, "%Y-%m-%d", parts); return;
  case 'R': strftime(piece, PIECE, "%H:%M", parts); return;
  case 'T':
  case 'X': strftime(piece, PIECE, "%H:%M:%S", parts); return;
  default: __unmaze_unsupported("this conversion of strftime");
  }
}

size_t strftime(char *text, size_t room, const char *format, const struct tm *parts) {
  size_t length = 0;
  for (; *format; format++) {
    char piece[PIECE] = {*format};
    if (*format == '%') convert(piece, *++format, parts);
    size_t size = __unmaze_each(measure(piece, PIECE));
    if (length + size >= room) return 0;
    __builtin_memcpy(text + length, piece, size);
    length += size;
  }
  if (room) text[length] = 0;
  return length;
}

char *asctime_r(const struct tm *parts, char *text) {
  return strftime(text, 26, "%c\n", parts) ? text : (errno = EOVERFLOW, NULL);
}

char *asctime(const struct tm *parts) {
  static char text[PIECE];
  return strftime(text, sizeof text, "%c\n", parts), text;
}

char *ctime(const time_t *time) { return localtime(time) ? asctime(&shared_parts) : NULL; }

char *ctime_r(const time_t *time, char *text) {
  struct tm parts;
  return localtime_r(time, &parts) ? asctime_r(&parts, text) : NULL;
}
