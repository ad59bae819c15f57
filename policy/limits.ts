/** Applies to `allow` and to `deny` separately. */
export const MAX_ENTRIES = 32;
export const MAX_CONDITIONS = 16;
export const MAX_LIST_VALUES = 1024;
export const MAX_PATH_LENGTH = 512;
