// Gathers the predictions that a custom metric gets, with a thread for each.

KERNEL(KeepRows) {
    const u64 cell = thread_number();
    if (cell < args.cells) args.to[cell] = args.from[args.rows[cell / args.columns] * args.columns + cell % args.columns];
}
